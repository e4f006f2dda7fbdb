#!lua flags=allow-oom
-- Queues a message that is not a card.
if redis.call('SET', P .. 'notice:' .. A.id, ARGV[3], 'NX', 'PX', integer(A.keep_ms)) then queue(A.platform, A.id) end
return reply(true)
