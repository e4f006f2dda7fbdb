-- The forms in which the audit trail's index holds terms and ids.

-- What an event can be searched by, or a search asks for. Values in `about` are compared as they are written there.
local function audit_terms(kind, card_id, actor_id, about)
  local terms, plain = {}, (about or ''):gsub('\\.', {['\\"'] = '\\u0022'})
  local function add(field, value)
    if value and value ~= '' then terms[#terms + 1] = field .. value end
  end
  add('c', card_id)
  add('a', actor_id)
  add('t', plain:match('"tool":"([^"]*)"'))
  add('s', plain:match('"scene_id":"([^"]*)"'))
  add('k', kind)
  return terms
end

local function term_key(term)
  return redis.sha1hex(term):sub(1, 12)
end

-- An event's id as ten bytes, which Redis sorts as it sorts the ids.
local function pack_id(id)
  return struct.pack('>I6I4', id:match('(%d+)-(%d+)'))
end

-- Not by comparing packed ids: Lua orders strings by the server's locale.
local function is_before(one, other)
  local ms, sequence = one:match('(%d+)-(%d+)')
  local other_ms, other_sequence = other:match('(%d+)-(%d+)')
  if ms ~= other_ms then return tonumber(ms) < tonumber(other_ms) end
  return tonumber(sequence) < tonumber(other_sequence)
end
