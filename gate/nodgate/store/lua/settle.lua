#!lua flags=allow-oom
-- An answer whose sender has been authorised. The first one wins.
--include life
local card, settlement, grant = load_card(A.card_id), A.settlement, A.grant
-- For a platform's clock that is ahead of Redis's, and a replica that has yet to leave the old primary.
local CLOCK_SLACK_MS = 2000
if not card then return reply(false) end
age(card)
changed[card.id] = card

-- A press can come from a message that we never heard of: before its send returned, or after a repeated send.
local copy = A.message_id and card.copies[A.copy_id]
if copy and not copy.messages[A.message_id] then
  remember_message(card, copy, A.message_id)
  copy.failed = false
  if card.status ~= 'pending' or card.reopened_ms then redraw(card) end
end
if card.status ~= 'pending' then return reply(false) end

-- An approval that is handled again after Redis forgot its first handling would allow a second run.
local given = A.approves and A.given or {}
if given.round and given.round ~= (card.reopened_ms or 0) then return reply(false) end
if given.at_ms and card.reopened_ms and given.at_ms < card.reopened_ms + CLOCK_SLACK_MS then return reply(false) end

if A.approves and card.quorum then
  local people, votes, voters, count = A.ballot.people, {}, {}, 0
  local function tally(account, actor)
    local person = people[account]
    if not person or voters[person] then return false end
    votes[account], voters[person], count = actor, true, count + 1
    return true
  end
  for account, actor in pairs(card.votes or {}) do tally(account, actor) end
  local is_new = tally(A.ballot.account, settlement.actor)
  card.votes = votes
  if count < card.quorum then
    if is_new then
      local voter = settlement.actor
      audit_card(card, 'pending', 'tool_approval_vote', voter, {channel = voter.via, votes = count})
      redraw(card)
    end
    return reply(true)
  end
end

settlement.at_ms = now
card.settlement = settlement
local extra = {channel = settlement.actor.via, answer = settlement.answer, reason = settlement.reason}
if not A.approves then
  local cooldown = card.denial_cooldown
  if cooldown then redis.call('SET', P .. 'cooldown:' .. cooldown.key, 1, 'PX', integer(cooldown.ms)) end
  -- The call that raised the card may not be among its waiters: an unattended one never is.
  if settlement.answer == 'stop_turn' and card.turn then latch(card.turn, {'stopped'}) end
  audit_card(card, 'denied', 'tool_approval_denied', settlement.actor, extra)
  end_card(card, 'denied', 'tool_approval_denied')
  return reply(true)
end

leave_queue(card)
card.status, card.lapses_ms = 'approved', now + card.keep_ms
redis.call('ZADD', P .. 'due', integer(card.lapses_ms), card.id)
if grant then
  redis.call('SET', P .. 'grant:' .. grant.id, ARGV[3])
  redis.call('ZADD', P .. 'grants', grant.life_ms and now + grant.life_ms or '+inf', grant.id)
  if grant.life_ms then redis.call('PEXPIRE', P .. 'grant:' .. grant.id, integer(grant.life_ms)) end
end
audit_card(card, 'approved', 'tool_approval_approved', settlement.actor, extra)
redraw(card)
return reply(true)
