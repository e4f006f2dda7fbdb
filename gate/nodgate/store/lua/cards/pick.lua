#!lua flags=allow-oom
-- One person's picks in one list: picks `A.row` or puts it back, or with no row takes them all. Returns the picks.
-- A press that is delivered again gets its first result, or it could approve rows that were picked since to be denied.
local key = P .. 'picks:' .. A.list_id .. ':' .. A.account
local earlier, picked = unpack(redis.call('HMGET', key, 'press:' .. A.press_id, 'picked'))
if earlier then return reply(earlier) end
picked = picked or ' '
if A.row then
  local without, found = string.gsub(picked, ' ' .. A.row .. ' ', ' ')
  picked = found > 0 and without or picked .. A.row .. ' '
end
-- `A.without` are left out, however they stood. While 0 is picked, the picks are the rows that are kept.
for _, row in ipairs(A.without or {}) do
  picked = string.gsub(picked, ' ' .. row .. ' ', ' ')
  if not picked:find(' 0 ') then picked = picked .. row .. ' ' end
end
redis.call('HSET', key, 'press:' .. A.press_id, picked, 'picked', (A.row or A.without) and picked or ' ')
redis.call('PEXPIRE', key, integer(A.keep_ms))
return reply(picked)
