-- Returns the id of each good that the shopper waits for, followed by the shopper's position.
local positions = {}
for _, good_id in ipairs(redis.call('SMEMBERS', KEYS[1])) do
  table.insert(positions, good_id)
  table.insert(positions, redis.call('ZRANK', 'waitlist:' .. good_id, ARGV[1]) + 1)
end
return positions
