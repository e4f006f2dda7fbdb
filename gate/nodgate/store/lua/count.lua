-- Counts more of something within a window.
local key = P .. 'memo:' .. A.name
local count = redis.call('INCRBY', key, A.by)
redis.call('PEXPIRE', key, integer(A.window_ms), 'NX')
return reply(count)
