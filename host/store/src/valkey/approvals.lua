-- Each approval is a hash. `open` lists those that are neither closed nor expired, oldest first, and `over` the others.
local open, over = 'toolcrib:approvals:open', 'toolcrib:approvals:over'
local operation, now, max_remembered, remembered_for = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4]
local operations = {}

local function key(id)
  return 'toolcrib:approval:' .. id
end

local function field(id, name)
  return redis.call('HGET', key(id), name)
end

local function read(id)
  local fields = {'caller', 'realm', 'request', 'state', 'created', 'expires', 'tool_id', 'calls_made', 'args'}
  return {id, unpack(redis.call('HMGET', key(id), unpack(fields)))}
end

local function is_live(id, state)
  return field(id, 'state') == state and tonumber(field(id, 'expires')) > now
end

local function set_expiry(id, expires)
  redis.call('HSET', key(id), 'expires', string.format('%.0f', expires))
  redis.call('PEXPIREAT', key(id), string.format('%.0f', expires + remembered_for))
end

-- Erases its run and its arguments, and forgets the oldest of what is over.
local function retire(id)
  redis.call('HDEL', key(id), 'run', 'args')
  if redis.call('LREM', open, 1, id) == 1 and redis.call('RPUSH', over, id) > max_remembered then
    redis.call('DEL', key(redis.call('LPOP', over)))
  end
end

local function set_state(id, state)
  redis.call('HSET', key(id), 'state', state)
  if state == 'closed' then
    retire(id)
  elseif state ~= 'approved' then
    redis.call('HDEL', key(id), 'run', 'args')
  end
end

-- The open ones that pass `test`. What has expired is retired on the way.
local function select_open(test)
  local found = {}
  for _, id in ipairs(redis.call('LRANGE', open, 0, -1)) do
    local it = redis.call('HMGET', key(id), 'caller', 'request', 'state', 'expires')
    if tonumber(it[4] or 0) <= now then
      retire(id)
    elseif test(it[1], it[2], it[3]) then
      found[#found + 1] = {id = id, caller = it[1], request = it[2], state = it[3]}
    end
  end
  return found
end

-- Gives the approval that waits, or none if there is no room.
function operations.file(id, caller, realm, request, state, created, expires, tool_id, calls_made, args, run, replaces,
                         max_own, max_own_bytes, max_waiting, max_bytes)
  local waiting = select_open(function(_, _, its) return its == 'pending' or its == 'approved' end)
  local same, own, own_bytes, bytes = nil, 0, #run + #args, #run + #args
  for _, it in ipairs(waiting) do
    local size = redis.call('HSTRLEN', key(it.id), 'run') + redis.call('HSTRLEN', key(it.id), 'args')
    if it.caller == caller then
      own, own_bytes = own + 1, own_bytes + size
      same = calls_made == '[]' and it.state == 'pending' and it.request == request and it.id or same
    end
    bytes = bytes + size
  end
  if not same then
    if own >= tonumber(max_own) or own_bytes > tonumber(max_own_bytes)
        or #waiting >= tonumber(max_waiting) or bytes > tonumber(max_bytes) then
      return {}
    end
    redis.call('HSET', key(id), 'caller', caller, 'realm', realm, 'request', request, 'state', state,
               'created', created, 'tool_id', tool_id, 'calls_made', calls_made, 'args', args, 'run', run)
    set_expiry(id, expires)
    redis.call('RPUSH', open, id)
  end
  if field(replaces, 'state') then
    set_state(replaces, 'closed')
  end
  return {read(same or id)}
end

function operations.get(id)
  return field(id, 'state') and {read(id)} or {}
end

function operations.find(caller, request)
  local found = select_open(function(whose, which) return whose == caller and which == request end)
  for _, it in ipairs(found) do
    if it.state == 'approved' then
      return {read(it.id)}
    end
  end
  return found[1] and {read(found[1].id)} or {}
end

function operations.release(id, from, run, args, expires)
  if field(id, 'state') == from then
    redis.call('HSET', key(id), 'state', 'approved', 'run', run, 'args', args)
    set_expiry(id, expires)
    redis.call('LREM', over, -1, id)
    redis.call('LREM', open, 1, id)
    redis.call('RPUSH', open, id)
  end
end

function operations.has_any()
  return #select_open(function() return true end) > 0 and 1 or 0
end

function operations.waiting()
  local found = select_open(function(_, _, state) return state == 'pending' end)
  for at, it in ipairs(found) do
    found[at] = read(it.id)
  end
  return found
end

function operations.advance(id, from, to)
  if not is_live(id, from) then
    return 0
  end
  set_state(id, to)
  return 1
end

function operations.claim(id, to)
  if is_live(id, 'approved') then
    local run = field(id, 'run')
    set_expiry(id, now + field(id, 'expires') - field(id, 'created'))
    set_state(id, to)
    return run
  end
end

return operations[operation](unpack(ARGV, 5))
