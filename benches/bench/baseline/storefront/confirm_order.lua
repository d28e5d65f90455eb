-- Marks an unexpired hold as paid, and returns the order. A retry returns it again.
local id, now = ARGV[1], tonumber(ARGV[2])
local shopper = redis.call('HGET', KEYS[1], id)
if not shopper then return nil end
local orders = 'orders:' .. shopper
local order = cjson.decode(redis.call('HGET', orders, id))
if not order.is_paid and order.expires_at_millis <= now then return nil end
order.is_paid = true
local json = cjson.encode(order)
redis.call('HSET', orders, id, json)
return json
