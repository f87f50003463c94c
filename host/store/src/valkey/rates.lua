-- Takes one call out of every token bucket in KEYS, or out of none.
--
-- Each key holds the time at which its bucket will be full again. ARGV has two values for each key: the interval in
-- which the bucket gains one call, and its burst. The script returns how long to wait, or 0 if it has taken the call.
-- All times are in microseconds, by this server's clock.
local MICROS_PER_SECOND = 1e6
local MICROS_PER_MILLI = 1000

local seconds, micros = unpack(redis.call('TIME'))
local now = seconds * MICROS_PER_SECOND + micros

-- How long each bucket would take to fill, with this call taken out.
local times_to_fill = {}
local longest_wait = 0
for index, key in ipairs(KEYS) do
  local interval = ARGV[2 * index - 1]
  local burst = ARGV[2 * index]
  local full_at = redis.call('GET', key) or 0
  times_to_fill[index] = math.max(full_at - now, 0) + interval
  longest_wait = math.max(longest_wait, times_to_fill[index] - interval * burst)
end
if longest_wait > 0 then
  return longest_wait
end

for index, key in ipairs(KEYS) do
  local full_at = string.format('%.0f', now + times_to_fill[index])
  -- A missing key is a full bucket, so the key expires when its bucket is full.
  redis.call('SET', key, full_at, 'PX', math.ceil(times_to_fill[index] / MICROS_PER_MILLI))
end
return 0
