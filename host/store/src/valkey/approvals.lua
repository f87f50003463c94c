-- Approvals, and the runs that wait for them. Each approval is a hash, and times are milliseconds since the Unix epoch.
-- ARGV has the name of one of `operations`, the three values that are named below, and then the operation's arguments.
local operation_name = ARGV[1]
local now = tonumber(ARGV[2])
-- How many closed or expired approvals are kept.
local max_finished = tonumber(ARGV[3])
-- How long after its expiry an approval is kept.
local retention = ARGV[4]
local FIRST_OPERATION_ARGUMENT = 5

-- The IDs of the approvals that are neither closed nor expired, oldest first.
local OPEN_LIST = 'toolcrib:approvals:open'
-- The IDs of the approvals that are closed or expired, oldest first.
local FINISHED_LIST = 'toolcrib:approvals:over'

local operations = {}

local function approval_key(id)
  return 'toolcrib:approval:' .. id
end

local function get_field(id, name)
  return redis.call('HGET', approval_key(id), name)
end

local function exists(id)
  return get_field(id, 'state') ~= false
end

-- Gives an approval as the `Row` that approvals.rs expects.
local function read_approval(id)
  local fields = {'caller', 'realm', 'request', 'state', 'created', 'expires', 'tool_id', 'calls_made', 'args'}
  local values = redis.call('HMGET', approval_key(id), unpack(fields))
  return {id, unpack(values)}
end

local function is_unexpired_in_state(id, state)
  return get_field(id, 'state') == state and tonumber(get_field(id, 'expires')) > now
end

-- Writes a number with all its digits, where Lua might use an exponent.
local function format_integer(number)
  return string.format('%.0f', number)
end

local function set_expiry(id, expires)
  redis.call('HSET', approval_key(id), 'expires', format_integer(expires))
  redis.call('PEXPIREAT', approval_key(id), format_integer(expires + retention))
end

local function erase_run_and_args(id)
  redis.call('HDEL', approval_key(id), 'run', 'args')
end

-- Erases an approval's run and arguments, and moves it to the finished list. If that list is full, its oldest
-- approval is deleted.
local function finish(id)
  erase_run_and_args(id)
  local was_open = redis.call('LREM', OPEN_LIST, 1, id) == 1
  if not was_open then
    return
  end
  local finished_count = redis.call('RPUSH', FINISHED_LIST, id)
  if finished_count > max_finished then
    local oldest_id = redis.call('LPOP', FINISHED_LIST)
    redis.call('DEL', approval_key(oldest_id))
  end
end

local function set_state(id, state)
  redis.call('HSET', approval_key(id), 'state', state)
  if state == 'closed' then
    finish(id)
  elseif state ~= 'approved' then
    erase_run_and_args(id)
  end
end

-- Gives the `id`, `caller`, `request` and `state` of each open approval, oldest first. Those that turn out to have
-- expired are finished on the way.
local function list_open()
  local open = {}
  for _, id in ipairs(redis.call('LRANGE', OPEN_LIST, 0, -1)) do
    local values = redis.call('HMGET', approval_key(id), 'caller', 'request', 'state', 'expires')
    local caller, request, state, expires = unpack(values)
    if tonumber(expires or 0) <= now then
      finish(id)
    else
      table.insert(open, {id = id, caller = caller, request = request, state = state})
    end
  end
  return open
end

-- The ID of the newest approval in `open` that is pending for this caller and request, or nil.
local function find_pending_id(open, caller, request)
  local found_id = nil
  for _, approval in ipairs(open) do
    if approval.state == 'pending' and approval.caller == caller and approval.request == request then
      found_id = approval.id
    end
  end
  return found_id
end

-- Counts the approvals in `open` that are pending or approved, and their bytes. Gives the usage of `caller`, and that
-- of all callers.
local function measure_usage(open, caller)
  local caller_usage = {count = 0, bytes = 0}
  local total_usage = {count = 0, bytes = 0}
  for _, approval in ipairs(open) do
    if approval.state == 'pending' or approval.state == 'approved' then
      local key = approval_key(approval.id)
      local bytes = redis.call('HSTRLEN', key, 'run') + redis.call('HSTRLEN', key, 'args')
      total_usage.count = total_usage.count + 1
      total_usage.bytes = total_usage.bytes + bytes
      if approval.caller == caller then
        caller_usage.count = caller_usage.count + 1
        caller_usage.bytes = caller_usage.bytes + bytes
      end
    end
  end
  return caller_usage, total_usage
end

local function has_room(usage, new_bytes, max_count, max_bytes)
  return usage.count < tonumber(max_count) and usage.bytes + new_bytes <= tonumber(max_bytes)
end

-- Adds an approval, unless it has made no calls and one is pending for the same request. Gives a list of the approval
-- that now waits, or an empty list if there is no room.
function operations.file(id, caller, realm, request, state, created, expires, tool_id, calls_made, args, run, replaces,
                         caller_max_count, caller_max_bytes, total_max_count, total_max_bytes)
  local open = list_open()
  local filed_id = nil
  if calls_made == '[]' then
    filed_id = find_pending_id(open, caller, request)
  end

  if not filed_id then
    local caller_usage, total_usage = measure_usage(open, caller)
    local new_bytes = #run + #args
    if not has_room(caller_usage, new_bytes, caller_max_count, caller_max_bytes)
        or not has_room(total_usage, new_bytes, total_max_count, total_max_bytes) then
      return {}
    end
    redis.call('HSET', approval_key(id), 'caller', caller, 'realm', realm, 'request', request, 'state', state,
               'created', created, 'tool_id', tool_id, 'calls_made', calls_made, 'args', args, 'run', run)
    set_expiry(id, expires)
    redis.call('RPUSH', OPEN_LIST, id)
    filed_id = id
  end

  if exists(replaces) then
    set_state(replaces, 'closed')
  end
  return {read_approval(filed_id)}
end

function operations.get(id)
  if not exists(id) then
    return {}
  end
  return {read_approval(id)}
end

-- Gives the oldest open approval of a request that is approved, or else the oldest in any state.
function operations.find(caller, request)
  local oldest_id = nil
  for _, approval in ipairs(list_open()) do
    if approval.caller == caller and approval.request == request then
      if approval.state == 'approved' then
        return {read_approval(approval.id)}
      end
      oldest_id = oldest_id or approval.id
    end
  end
  if not oldest_id then
    return {}
  end
  return {read_approval(oldest_id)}
end

-- Puts an approval that has been claimed back as it was, if it is still in the state `from`.
function operations.release(id, from, run, args, expires)
  if get_field(id, 'state') ~= from then
    return
  end
  redis.call('HSET', approval_key(id), 'state', 'approved', 'run', run, 'args', args)
  set_expiry(id, expires)
  redis.call('LREM', FINISHED_LIST, -1, id)
  redis.call('LREM', OPEN_LIST, 1, id)
  redis.call('RPUSH', OPEN_LIST, id)
end

-- Gives 1 if any approval is open, and 0 if none is.
function operations.has_open()
  if #list_open() == 0 then
    return 0
  end
  return 1
end

function operations.waiting()
  local pending = {}
  for _, approval in ipairs(list_open()) do
    if approval.state == 'pending' then
      table.insert(pending, read_approval(approval.id))
    end
  end
  return pending
end

-- Gives 1 if the approval has gone from the state `from` to the state `to`, and 0 if it has not.
function operations.advance(id, from, to)
  if not is_unexpired_in_state(id, from) then
    return 0
  end
  set_state(id, to)
  return 1
end

-- Takes the run out of an approval that is approved, and puts the approval in the state `to` for another lifetime.
function operations.claim(id, to)
  if not is_unexpired_in_state(id, 'approved') then
    return nil
  end
  local run = get_field(id, 'run')
  local lifetime = get_field(id, 'expires') - get_field(id, 'created')
  set_expiry(id, now + lifetime)
  set_state(id, to)
  return run
end

local operation = operations[operation_name]
return operation(unpack(ARGV, FIRST_OPERATION_ARGUMENT))
