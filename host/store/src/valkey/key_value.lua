-- One owner's entries: a hash of the values, a sorted set of the keys, and a count of their bytes.
local values, keys, usage = unpack(KEYS)
local operations = {}

function operations.get(key)
  return redis.call('HGET', values, key)
end

function operations.keys(from, before, limit)
  return redis.call('ZRANGEBYLEX', keys, '[' .. from, '(' .. before, 'LIMIT', 0, limit)
end

-- `change` is put or delete, and `condition` is any, absent or equal.
function operations.write(key, change, value, condition, expected, overhead, quota)
  local old, new = redis.call('HGET', values, key), change == 'put' and value
  if condition ~= 'any' and old ~= (condition == 'equal' and expected) then
    return 'not as expected'
  end
  local function cost(held)
    return held and #key + #held + overhead or 0
  end
  local growth = cost(new) - cost(old)
  if growth > 0 and (redis.call('GET', usage) or 0) + growth > tonumber(quota) then
    return 'over quota'
  end
  redis.call('INCRBY', usage, growth)
  if new then
    redis.call('HSET', values, key, new)
    redis.call('ZADD', keys, 0, key)
  else
    redis.call('HDEL', values, key)
    redis.call('ZREM', keys, key)
  end
  return 'done'
end

return operations[ARGV[1]](unpack(ARGV, 2))
