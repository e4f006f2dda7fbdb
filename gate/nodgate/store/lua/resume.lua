#!lua flags=allow-oom
-- Rereads a waiting call, and spends its card if that is approved.
--include life
local call = load_call(A.key)
return reply(call and tell(call))
