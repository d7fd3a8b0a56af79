-- One cell's accounting, on Redis's clock in microseconds. It follows ledger/cell.rs.
--
-- A cell is stored as one MessagePack value:
--   log, own     ended weight as release time, amount, ... soonest first; and its sum
--   tops         readings as lapse time, count less `blind`, ...
--   blind, freed running totals of weight that ended unread, and of weight released
--   level, at    a decaying bucket's ended weight, and when it stood there
--   leases       weight in flight, by process and number
--   waits        each process's oldest refused request, for which the others leave room
--   pause        see `pause_left`

local clock = redis.call('TIME')
local now = clock[1] * 1000000 + clock[2]

local Cell = {}
Cell.__index = Cell

function Cell:capacity()
  return self.book.stored.limit - self.book.unused - self.kept
end

function Cell:rate()
  return self.book.rate * self:capacity() / (self:capacity() + self.kept)
end

-- A boundary is kept nearly exact while that costs little memory.
function Cell:round(time, list)
  local grid = self.book.slot
  if self.book.kind == 'aligned' and #list < 1024 then grid = math.min(grid, 5000) end
  return math.ceil(time / grid) * grid
end

function Cell:spend(amount, release)
  local state = self.state
  if self.book.kind == 'decaying' then
    -- The server's counter never passes the limit, however late we hear of a request.
    state.level = math.min(state.level + amount, math.max(state.level, self.book.stored.limit))
  elseif self.book.kind ~= 'in_flight' and release > now then
    local log = state.log
    local at, i = self:round(release, log), #log - 1
    while i > 0 and log[i] > at do i = i - 2 end
    if log[i] == at then
      log[i + 1] = log[i + 1] + amount
    else
      table.insert(log, i + 2, at)
      table.insert(log, i + 3, amount)
    end
    state.own = state.own + amount
  end
end

function Cell:lease(id, cost, ends, release)
  local state = self.state
  if state.leases[id] then return end
  state.leases[id] = { cost = cost, began = now, ends = ends, release = release, blind = state.blind, freed = state.freed }
  self.in_flight = self.in_flight + cost
end

-- Ends a lease: spent if it has a release time, and refunded if not.
function Cell:land(id, release)
  local state = self.state
  local lease = state.leases[id]
  if not lease then return end
  state.leases[id] = nil
  self.in_flight = self.in_flight - lease.cost
  if release then
    self:spend(lease.cost, release)
    if not lease.read then state.blind = state.blind + lease.cost end
  end
end

-- Drops the pairs that are due, and returns the rest and the sum of the dropped.
local function without_due(list)
  local first, sum = 1, 0
  while list[first] and list[first] <= now do
    first, sum = first + 2, sum + list[first + 1]
  end
  if first == 1 then return list, 0 end
  local rest = {}
  for i = first, #list do rest[i - first + 1] = list[i] end
  return rest, sum
end

function Cell:load(epoch)
  local packed = redis.call('GET', self.key)
  local state = packed and cmsgpack.unpack(packed)
  if not state or state.epoch ~= epoch then
    state = { epoch = epoch, log = {}, own = 0, tops = {}, blind = 0, freed = 0, level = 0, at = now, leases = {}, waits = {} }
  end
  self.state, self.in_flight, self.earmarked = state, 0, 0

  local freed
  state.log, freed = without_due(state.log)
  state.own, state.freed = state.own - freed, state.freed + freed
  state.tops = without_due(state.tops)
  if now > state.at then
    state.level, state.at = math.max(0, state.level - (now - state.at) * self:rate()), now
  end
  for id, lease in pairs(state.leases) do
    self.in_flight = self.in_flight + lease.cost
    if lease.ends <= now then self:land(id, lease.release > now and lease.release or nil) end
  end
  for process, wait in pairs(state.waits) do
    if wait.lapses <= now then state.waits[process] = nil end
  end
end

function Cell:own()
  return self.state.own + math.ceil(self.state.level) + self.in_flight
end

function Cell:used()
  local state = self.state
  local top = state.tops[2]
  return math.max(self:own(), top and top + state.blind + self.in_flight or 0)
end

-- When ended weight is down to `target`, which is not negative.
function Cell:falls_to(target)
  local state = self.state
  if state.level > target then return now + math.ceil((state.level - target) / self:rate()) end
  local time, left, i = now, state.own, 1
  while left > target do
    time, left, i = state.log[i], left - state.log[i + 1], i + 2
  end
  for j = 1, #state.tops, 2 do
    if state.tops[j + 1] + state.blind > target then time = math.max(time, state.tops[j]) end
  end
  return time
end

function Cell:idle_at()
  local time = self:falls_to(0)
  for _, lease in pairs(self.state.leases) do time = math.max(time, lease.release) end
  return time
end

-- Takes the server's count to be at least `count` until `lapses`.
function Cell:at_least(count, lapses)
  local state = self.state
  if self.book.kind == 'decaying' then
    state.level = math.max(state.level, math.min(count, self.book.stored.limit))
    return
  end
  local tops = state.tops
  lapses = self:round(lapses, tops)
  while #tops > 0 do
    if tops[#tops] + state.blind > count then
      if tops[#tops - 1] >= lapses then return end
      break
    end
    table.remove(tops)
    lapses = math.max(lapses, table.remove(tops))
  end
  table.insert(tops, lapses)
  table.insert(tops, count - state.blind)
end

-- Applies the reading in a lease's reply. Unless `exact`, one that the fleet explains is ignored.
function Cell:observe(id, count, lapses, exact)
  local state = self.state
  local lease = state.leases[id] or { cost = 0, began = now, blind = state.blind, freed = state.freed }
  lease.read = true
  local explained = self:own() + state.freed - lease.freed + (now - lease.began) * self:rate()
  if exact or count > explained then
    count = count + state.blind - lease.blind
    if self.book.kind == 'decaying' then count = math.min(count, self.book.stored.limit) - lease.cost end
    self:at_least(count, lapses)
  end
end

