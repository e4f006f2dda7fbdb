#!lua flags=allow-oom
-- Stores a piece of work once, however often it is handed in. Returns whether it is new.
if not redis.call('SET', P .. 'seen:' .. A.journal .. ':' .. A.id, 1, 'NX', 'PX', integer(A.keep_ms)) then return reply(false) end
redis.call('HSET', P .. 'journal:' .. A.journal, A.id, ARGV[3])
return reply(true)
