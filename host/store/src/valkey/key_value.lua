-- One owner's entries in plugins' storage. ARGV has the name of one of `operations`, and then its arguments.
-- Valkey gives Lua `false` for a value that is absent, and this script uses `false` in the same way.

-- A hash of the values, by their keys.
local values_hash = KEYS[1]
-- A sorted set of the keys, by which they are listed in order.
local key_index = KEYS[2]
-- The count of the bytes that the entries cost.
local usage_counter = KEYS[3]

local operations = {}

function operations.get(key)
  return redis.call('HGET', values_hash, key)
end

-- Lists the keys from `range_start` up to, but without, `range_end`.
function operations.keys(range_start, range_end, limit)
  return redis.call('ZRANGEBYLEX', key_index, '[' .. range_start, '(' .. range_end, 'LIMIT', 0, limit)
end

local function meets_condition(old_value, condition, expected)
  if condition == 'any' then
    return true
  end
  if condition == 'equal' then
    return old_value == expected
  end
  return old_value == false
end

-- The bytes that an entry counts towards the quota.
local function entry_cost(key, value, overhead)
  if not value then
    return 0
  end
  return #key + #value + overhead
end

-- `change` is 'put' or 'delete', and `condition` is 'any', 'absent' or 'equal'.
function operations.write(key, change, value, condition, expected, overhead, quota)
  local old_value = redis.call('HGET', values_hash, key)
  if not meets_condition(old_value, condition, expected) then
    return 'not as expected'
  end

  local new_value = false
  if change == 'put' then
    new_value = value
  end
  local growth = entry_cost(key, new_value, overhead) - entry_cost(key, old_value, overhead)
  -- Only growth is refused, so that a plugin which is over a quota that was lowered can still make room.
  if growth > 0 then
    local used_bytes = redis.call('GET', usage_counter) or 0
    if used_bytes + growth > tonumber(quota) then
      return 'over quota'
    end
  end

  redis.call('INCRBY', usage_counter, growth)
  if new_value then
    redis.call('HSET', values_hash, key, new_value)
    redis.call('ZADD', key_index, 0, key)
  else
    redis.call('HDEL', values_hash, key)
    redis.call('ZREM', key_index, key)
  end
  return 'done'
end

local operation = operations[ARGV[1]]
return operation(unpack(ARGV, 2))
