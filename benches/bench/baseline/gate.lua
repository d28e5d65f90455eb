-- A good's stock, allowances and idempotency keys share one hash, so a refusal costs one command.
local good, queue = KEYS[1], KEYS[2]
local shopper, quantity, order = ARGV[1], tonumber(ARGV[2]), ARGV[3]
local held_field, order_field = 'held:' .. shopper, 'order:' .. order

local earlier, remaining, limit, held, last_id =
  unpack(redis.call('HMGET', good, order_field, 'remaining', 'limit', held_field, 'last_id'))
if earlier then return tonumber(earlier) end
if not remaining then return -1 end
if quantity > tonumber(remaining) then return -2 end
held = (held or 0) + quantity
if held > tonumber(limit) then return -3 end

local id = last_id + 1
redis.call('HSET', good, 'remaining', remaining - quantity, held_field, held, order_field, id, 'last_id', id)
redis.call('RPUSH', queue, '[' .. id .. ',' .. order .. ']')
return id
