-- Makes parts of lists agree with what is wanted, and writes only what differs.
-- KEYS: the state, the marker, then the lists.
-- ARGV: the token expected, the token to leave if anything is written, '1' to set the marker, then an edit a list.
-- Returns nil if the token is another, else {wrote, added, removed, damaged}.
local state = KEYS[1]
if redis.call('HGET', state, 'token') ~= ARGV[1] then
  return nil
end

local wrote, added, removed, damaged = 0, 0, 0, 0

-- The token changes first, because a script that fails halfway is not rolled back.
local function write(...)
  if wrote == 0 then
    redis.call('HSET', state, 'token', ARGV[2])
    wrote = 1
  end
  return redis.call(...)
end

local function write_in_parts(command, key, arguments)
  local count = 0
  for first = 1, #arguments, 2000 do
    count = count + write(command, key, unpack(arguments, first, math.min(first + 1999, #arguments)))
  end
  return count
end

-- The members that the edit is about and that the list has now, as a set.
local function present_in(key, edit)
  local present = {}
  if edit.min then
    for _, member in ipairs(redis.call('ZRANGEBYLEX', key, edit.min, edit.max)) do
      present[member] = true
    end
    return present
  end
  for _, members in ipairs({ edit.on, edit.off }) do
    if #members > 0 then
      for index, score in ipairs(redis.call('ZMSCORE', key, unpack(members))) do
        present[members[index]] = score and true or nil
      end
    end
  end
  return present
end

for index = 3, #KEYS do
  local key, edit = KEYS[index], cjson.decode(ARGV[index + 1])
  local size, recorded = redis.call('ZCARD', key), tonumber(redis.call('HGET', state, key))
  if recorded and recorded ~= size then
    damaged = 1
  end

  local present, adds, removes, end_of_adds, on = present_in(key, edit), {}, {}, 0, edit.on
  -- From the last, so that each member goes in before the one just added, which Redis finds sooner.
  for position = #on, 1, -1 do
    local member = on[position]
    if present[member] then
      present[member] = nil
    else
      adds[end_of_adds + 1], adds[end_of_adds + 2] = '0', member
      end_of_adds = end_of_adds + 2
    end
  end
  for member in pairs(present) do
    removes[#removes + 1] = member
  end

  local gained = write_in_parts('ZADD', key, adds)
  local lost = write_in_parts('ZREM', key, removes)
  added, removed, size = added + gained, removed + lost, size + gained - lost
  if size ~= (recorded or 0) then
    write('HSET', state, key, size)
  end
end

if ARGV[3] == '1' then
  write('SET', KEYS[2], '1')
end
return { wrote, added, removed, damaged }
