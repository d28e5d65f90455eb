-- Appended to gate.lua, which is the body of `pass_gate`. Adds the order to its shopper's hash in the same call.
local id = pass_gate()
if id > 0 then
  redis.call('HSETNX', KEYS[3], id, ARGV[4])
  redis.call('HSETNX', KEYS[4], id, ARGV[1])
end
return id
