-- Each key holds the time at which its bucket will be full again, in microseconds by this server's clock.
-- ARGV has the interval and the burst of each. Gives the wait, or 0 once a call is taken out of all.
local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]

local debts, wait = {}, 0
for at, key in ipairs(KEYS) do
  local interval, burst = ARGV[2 * at - 1], ARGV[2 * at]
  debts[at] = math.max((redis.call('GET', key) or 0) - now, 0) + interval
  wait = math.max(wait, debts[at] - interval * burst)
end
if wait == 0 then
  for at, key in ipairs(KEYS) do
    redis.call('SET', key, string.format('%.0f', now + debts[at]), 'PX', math.ceil(debts[at] / 1000))
  end
end
return wait
