#!lua flags=allow-oom
-- Ends the cards that are due, fires their timers, and drops what is past keeping. Returns whether more are due.
--include life
--include index
local function nudge(card)
  if card.status ~= 'pending' then return end
  local function note(reason)
    audit_about(card, {kind = 'delivery', outcome = 'queued', reason = reason})
  end
  if card.remind_ms and card.remind_ms <= now then
    card.remind_ms = nil
    local pinged = {}
    for id, copy in pairs(card.copies) do
      local chat = copy.scene.platform .. ':' .. copy.scene.id
      if next(copy.messages) and not pinged[chat] then
        pinged[chat] = true
        queue(copy.scene.platform, card.id .. ':' .. id .. ':reminder')
      end
    end
    if next(pinged) then note('reminder') end
  end
  if card.escalate_ms and card.escalate_ms <= now then
    if add_copies(card, card.escalation) > 0 then note('escalation') end
    card.escalate_ms, card.escalation = nil, nil
  end
  changed[card.id] = card
  schedule(card)
end

local due = redis.call('ZRANGE', P .. 'due', '-inf', now, 'BYSCORE', 'LIMIT', 0, A.batch)
for _, id in ipairs(due) do
  local card = load_card(id)
  -- One card that was deleted by hand must not keep all the others from ending.
  if card then
    nudge(age(card))
  else
    for _, index in ipairs({'due', 'pending'}) do redis.call('ZREM', P .. index, id) end
  end
end

local oldest_kept = string.format('%d000', now - KEEP_CARD_MS)
for _, id in ipairs(redis.call('ZRANGE', P .. 'cards', '-inf', oldest_kept, 'BYSCORE', 'LIMIT', 0, 10 * A.batch)) do
  if redis.call('EXISTS', P .. 'card:' .. id) == 0 then redis.call('ZREM', P .. 'cards', id) end
end
redis.call('ZREMRANGEBYSCORE', P .. 'grants', '-inf', now)

-- The audit trail is indexed here, a block at a time, so that writing an event costs one command. For each term of a
-- block, the index has one member: the term's key, the block's first id, and the ids that have the term.
local BLOCK, HOUR_MS = 64, 3600000

local function index_block(stream, rows)
  local first, ids_with, members, keys = pack_id(rows[1][1]), {}, {}, {}
  for _, row in ipairs(rows) do
    local id, fields = pack_id(row[1]), row[2]
    for _, term in ipairs(audit_terms(fields[2], fields[8], fields[10], fields[12])) do
      ids_with[term] = (ids_with[term] or '') .. id
    end
  end
  for term, ids in pairs(ids_with) do
    keys[#keys + 1] = term_key(term)
    members[#members + 1] = '0'
    members[#members + 1] = keys[#keys] .. first .. ids
  end
  redis.call('ZADD', stream .. ':index', unpack(members))
  redis.call('RPUSH', stream .. ':blocks', rows[#rows][1] .. ' ' .. table.concat(keys, ' '))
  redis.call('HSET', stream .. ':progress', 'indexed', rows[#rows][1])
end

-- Counts how cards ended and how long their answers took, by the hour, in one hash a day.
local function tally(rows, seen)
  local by_day = {}
  for _, row in ipairs(rows) do
    local kind, outcome = row[2][2], row[2][4]
    if kind == 'tool_approval' and outcome ~= 'pending' and outcome ~= 'lapsed' and is_before(seen, row[1]) then
      local ms = tonumber(row[1]:match('%d+'))
      local day, hour = math.floor(ms / DAY_MS), math.floor(ms / HOUR_MS)
      local counts = by_day[day] or {}
      local function add(name, amount) counts[hour .. name] = (counts[hour .. name] or 0) + amount end
      by_day[day] = counts
      add(':' .. outcome, 1)
      local asked_us = (outcome == 'approved' or outcome == 'denied') and redis.call('ZSCORE', P .. 'cards', row[2][8])
      if asked_us then add(':waited_ms', math.max(0, ms - math.floor(asked_us / 1000))) end
    end
  end
  for day, counts in pairs(by_day) do
    for field, amount in pairs(counts) do redis.call('HINCRBY', P .. 'audit:tally:' .. day, field, integer(amount)) end
    redis.call('PEXPIREAT', P .. 'audit:tally:' .. day, integer((day + 1) * DAY_MS + A.retention_ms))
  end
end

local function take_in_news(stream)
  local indexed, seen = unpack(redis.call('HMGET', stream .. ':progress', 'indexed', 'seen'))
  indexed, seen = indexed or '0-0', seen or '0-0'
  if #redis.call('XRANGE', stream, '(' .. seen, '+', 'COUNT', 1) == 0 then return false end
  local rows = redis.call('XRANGE', stream, '(' .. indexed, '+', 'COUNT', BLOCK)
  redis.call('HSET', stream .. ':progress', 'seen', rows[#rows][1])
  tally(rows, seen)
  if #rows == BLOCK then index_block(stream, rows) end
  return #rows == BLOCK
end

local function forget_block(stream)
  local block = redis.call('LINDEX', stream .. ':blocks', 0)
  if not block then return false end
  local last = block:match('%S+')
  if #redis.call('XRANGE', stream, '-', last, 'COUNT', 1) > 0 then return false end
  local through = pack_id(last) .. '\255'
  for key in block:gmatch(' (%x+)') do
    redis.call('ZREMRANGEBYLEX', stream .. ':index', '[' .. key, '[' .. key .. through)
  end
  return redis.call('LPOP', stream .. ':blocks')
end

local has_more = #due == A.batch
for _, stream in ipairs({P .. 'audit:decisions', P .. 'audit:routine'}) do
  -- pcall: a damaged trail never keeps cards from ending.
  pcall(function()
    redis.call('XTRIM', stream, 'MINID', integer(math.max(0, now - A.retention_ms)))
    -- One block, since each holds every caller up for most of a millisecond.
    local forgot, took_in = forget_block(stream), take_in_news(stream)
    if forgot or took_in then has_more = true end
  end)
end
return reply(has_more)
