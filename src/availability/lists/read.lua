-- A page of a list, or nil unless the list is as it was left under this token.
-- KEYS: the state, the list. ARGV: the token, where the page starts, its length.
local state = redis.call('HMGET', KEYS[1], 'token', KEYS[2])
if state[1] ~= ARGV[1] then
  return nil
end
if redis.call('ZCARD', KEYS[2]) ~= (tonumber(state[2]) or 0) then
  -- Evicted, or changed by somebody else. Without the token, the lists get rebuilt.
  redis.call('HDEL', KEYS[1], 'token')
  return nil
end
return redis.call('ZRANGEBYLEX', KEYS[2], ARGV[2], '+', 'LIMIT', 0, ARGV[3])
