-- Notes a verdict that needed no store: a read-only call, or one that policy forbids.
local call = A.call
call.decision, call.reason, call.concluded_ms, call.told = A.decision, A.reason, now, true
call.forget_ms, call.routine = now + 10 * 60000, true
redis.call('SET', P .. 'call:' .. call.key, cjson.encode(call), 'NX', 'PXAT', integer(call.forget_ms))
audit({kind = call.audit_kind, outcome = A.decision, reason = A.reason, about = call.about, routine = true}, ARGV[3])
return reply(true)
