-- Decides a new call, or goes on with a known one.
--include life
local call, terms = A.call, A.terms
local payload, question, whole_payload = ARGV[3], ARGV[4], ARGV[5]

local known = load_call(call.key)
if known then
  if is_another(known, call.identity) then return reply({conflict = true}) end
  -- Its caller is still there, even if the first reply was lost: see abandon.lua.
  if known.attempt and not known.decision then
    known.attempt = nil
    save_call(known)
  end
  return reply(tell(known))
end
call.forget_ms, call.attempt = now + KEEP_CALL_MS, A.card_id

local function verdict(decision, reason)
  conclude(call, decision, reason, payload)
  return reply(tell(call))
end

local halt = halted(call)
if halt then return verdict('deny', halt) end
for _, name in ipairs(call.latches or {}) do
  if is_latched(call, name) then return verdict('deny', 'tool_hard_gate_latched') end
end
if A.refusal then return verdict('deny', A.refusal) end
if A.allowance then return verdict('allow', A.allowance) end
for _, id in ipairs(terms.grants) do
  if redis.call('EXISTS', P .. 'grant:' .. id) == 1 then return verdict('allow', 'tool_grant_allowed') end
end

local card = aged_card(redis.call('GET', P .. 'open:' .. terms.fingerprint))
if card and card.status == 'approved' then
  spend(card, call)
  return reply(tell(call))
end

if not card or card.ended_ms then
  if A.review_first then return reply({undecided = true}) end
  local cooldown_left = terms.cooldown and redis.call('PTTL', P .. 'cooldown:' .. terms.cooldown) or 0
  if cooldown_left > 0 then
    call.retry_after_ms = cooldown_left
    audit({kind = 'ops_cooldown', outcome = 'deny', reason = 'ops_cooldown_hit', about = call.about, routine = true,
      extra = {retry_after_ms = cooldown_left}}, payload)
    return verdict('deny', 'ops_cooldown_hit')
  end
  local function held(cap) return redis.call('ZCOUNT', P .. 'cap:' .. cap, integer(now + 1), '+inf') end
  if held(terms.scene_cap) >= terms.max_in_scene then return verdict('deny', 'hard_gate_scene_pending_cap') end
  if held(terms.caller_cap) >= terms.max_for_caller or redis.call('ZCARD', P .. 'pending') >= terms.max_in_all then
    return verdict('deny', 'hard_gate_total_pending_cap')
  end
  if redis.call('EXISTS', P .. 'card:' .. A.card_id) == 1 then return reply({id_taken = true}) end

  card = {id = A.card_id, status = 'pending', fingerprint = terms.fingerprint, revision = 0,
    created_ms = now, deadline_ms = now + terms.life_ms, keep_ms = terms.keep_ms, copies = A.copies,
    scopes = call.scopes, turn = call.turn, caps = {terms.scene_cap, terms.caller_cap}, epoch = epoch}
  local on_call = A.on_call
  card.quorum, card.escalation = on_call.quorum, on_call.escalation
  card.remind_ms = on_call.remind_ms and now + on_call.remind_ms
  card.escalate_ms = on_call.escalate_ms and now + on_call.escalate_ms
  redis.call('HSET', P .. 'card:' .. card.id, 'question', question, 'about', call.about, 'payload', payload)
  redis.call('SET', P .. 'open:' .. card.fingerprint, card.id)
  schedule(card)
  for _, cap in ipairs(card.caps) do redis.call('ZADD', P .. 'cap:' .. cap, integer(card.deadline_ms), card.id) end
  -- In microseconds, so that no two cards tie and a score can be a page's cursor.
  local order = string.format('%d%06d', clock[1], clock[2])
  redis.call('ZADD', P .. 'pending', order, card.id)
  redis.call('ZADD', P .. 'cards', order, card.id)
  if terms.cooldown_on_denial then
    card.denial_cooldown = {key = terms.cooldown, ms = terms.cooldown_ms}
  elseif terms.cooldown then
    redis.call('SET', P .. 'cooldown:' .. terms.cooldown, 1, 'PX', integer(terms.cooldown_ms))
  end
  audit_card(card, 'pending', 'tool_approval_requested', nil, {im_approval = A.in_chat}, whole_payload or payload)
  redraw(card)
end

call.card_id, call.deadline_ms = card.id, math.min(card.deadline_ms, now + terms.life_ms)
call.forget_ms = card.deadline_ms + card.keep_ms + KEEP_CALL_MS
call.unreached = has_no_route(card)
if terms.unattended then return verdict('deny', 'tool_dangerous_no_approval') end
save_call(call)
redis.call('SADD', P .. 'waiters:' .. card.id, call.key)
return reply(as_told(call))
