-- Platforms repeat events, so a journal remembers each id that it has been handed.
local function is_first_sight(journal, id, keep_ms)
  return redis.call('SET', P .. 'seen:' .. journal .. ':' .. id, 1, 'NX', 'PX', integer(keep_ms))
end
