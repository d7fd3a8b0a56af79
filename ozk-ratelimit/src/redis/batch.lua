-- Runs one process's batch: its news, then its asks. See wire.rs for the request and the rows.
--
-- KEYS: the namespace's record, the process's last batch number, then the cells.
-- Nothing is written until the end, so an error leaves the state as it was.

local FORMAT = '1'
local SECOND = 1000000
-- After lost state, the time that every live process gets to put its spending back.
local HOLD = 2 * SECOND
-- A refused process asks again within these bounds, to learn of refunds and new limits.
local MIN_RETRY, MAX_RETRY = 2000, SECOND
-- How late a refused process may come back and still find room kept for it.
local LATE = SECOND / 10

local request = cjson.decode(ARGV[1])
local record = redis.call('HMGET', KEYS[1], 'format', 'state')
if record[1] and record[1] ~= FORMAT then return { { 2 } } end
local meta = record[2] and cmsgpack.unpack(record[2])

local same_epoch = meta and meta.epoch == request.epoch
if not request.restoring and request.epoch ~= 0 then
  local reached = tonumber(redis.call('GET', KEYS[2]) or 0)
  if not same_epoch or reached < request.expected then return { { 1 } } end
end
-- A state that was rolled back is dropped whole, so that nothing put back counts twice.
if not meta or (request.restoring and same_epoch) then
  meta = { epoch = now, resumes = 0, books = {} }
end
if request.restoring and not meta.hold then meta.hold = now + HOLD end

-- A pause counts only until the next resume, which so lifts those of every key at once.
local function pause_left(holder)
  local pause = holder.pause
  return pause and pause.resumes == meta.resumes and math.max(0, pause.ends - now) or 0
end

local function pause(holder, length)
  holder.pause = { resumes = meta.resumes, ends = now + math.max(length, pause_left(holder)) }
end

local books, cells = request.books, request.cells
for name, stored in pairs(meta.books) do
  if stored.used_until + 7 * 86400 * SECOND < now then meta.books[name] = nil end
end
for _, book in ipairs(books) do
  local stored = meta.books[book.name]
  book.agreed = stored and stored.shape == book.shape
    and (stored.configured == book.configured or stored.limit == book.limit)
  if not book.agreed and (not stored or stored.used_until < now) then
    stored = { shape = book.shape, configured = book.configured, limit = book.limit, used_until = now }
    meta.books[book.name], book.agreed = stored, true
  end
  book.stored = stored
end
for i, cell in ipairs(cells) do
  setmetatable(cell, Cell)
  cell.key, cell.book = KEYS[i + 2], books[cell.book]
  if cell.book.agreed then cell:load(meta.epoch) end
end

local function lease_id(number)
  return request.process .. string.format(':%.0f', number)
end

-- Stops keeping room for one of this process's requests.
local function take_wait(cell, number)
  local own = cell.state.waits[request.process]
  if own and own.number == number then
    cell.state.waits[request.process] = nil
    return own
  end
end

-- News for a bucket that is not agreed is dropped.
local function on_cell(apply)
  return function(i, ...)
    if cells[i].state then apply(cells[i], ...) end
  end
end

local function on_book(apply)
  return function(i, ...)
    if books[i].agreed then apply(books[i].stored, ...) end
  end
end

local tell = {
  lease = on_cell(function(cell, number, cost, ends, release)
    if release > 0 then cell:lease(lease_id(number), cost, now + ends, now + release) end
  end),
  refund = on_cell(function(cell, number)
    cell:land(lease_id(number))
    take_wait(cell, number)
  end),
  finish = on_cell(function(cell, number, release) cell:land(lease_id(number), now + release) end),
  spent = on_cell(function(cell, amount, release) cell:spend(amount, now + release) end),
  seen = on_cell(function(cell, count, lapses) cell:at_least(count, now + lapses) end),
  reading = on_cell(function(whole, normal, number, count, lapses, exact)
    if cells[normal] then
      local urgent = math.max(0, whole:own() - cells[normal]:own())
      cells[normal]:observe(lease_id(number), count - urgent, now + lapses, exact)
    end
    whole:observe(lease_id(number), count, now + lapses, exact)
  end),
  look = function() end,
  pause_all = function(length) pause(meta, length) end,
  pause_book = on_book(pause),
  pause_key = on_cell(function(cell, length) pause(cell.state, length) end),
  resume = function() meta.resumes = meta.resumes + 1 end,
  limit = on_book(function(stored, limit) stored.limit = limit end),
}
for _, news in ipairs(request.news) do tell[news[1]](unpack(news, 2)) end

local function goes_before(wait, other)
  if wait.urgent ~= other.urgent then return wait.urgent end
  return wait.since < other.since
end

-- The room that a cell has for `wait`, once older waiters from earlier batches are served.
local function room_for(cell, wait)
  local room = cell:capacity() - cell:used()
  for _, other in pairs(cell.state.waits) do
    if other ~= cell.new_wait and goes_before(other, wait) then room = room - other.cost end
  end
  return room
end

-- How long until a cell that lacks `shortfall` is worth asking again.
local function retry_in(cell, shortfall)
  local target = cell:used() - cell.in_flight - shortfall
  -- Nobody knows when a request in flight will end.
  if target < 0 then return math.min(math.max(cell.book.span / 16, 10000), MAX_RETRY / 4) end
  return math.min(math.max(cell:falls_to(target) - now, MIN_RETRY), MAX_RETRY)
end

local function keep_room(ask, wait, short, length)
  local floor_reached = false
  for i, lease in ipairs(ask.leases) do
    local cell, cost = cells[lease[1]], lease[2]
    local own = cell.state.waits[request.process]
    -- An urgent request stopped by the floor has no claim on what the floor keeps.
    if not floor_reached then
      cell.earmarked = cell.earmarked + cost
      if not own or goes_before(wait, own) then
        cell.new_wait = { number = ask.number, urgent = wait.urgent, since = wait.since, cost = cost, lapses = now + length + LATE }
        cell.state.waits[request.process] = cell.new_wait
      end
    end
    floor_reached = cell.floored and short[i]
  end
end

local function decide(ask)
  local id, wait = lease_id(ask.number), { urgent = ask.urgent, since = now - ask.waited }
  if pause_left(meta) > 0 then return { 1 } end
  for _, lease in ipairs(ask.leases) do
    local cell = cells[lease[1]]
    if not cell.state or pause_left(cell.state) > 0 or pause_left(cell.book.stored) > 0 then return { 1 } end
  end
  if ask.leases[1] and meta.hold and now < meta.hold then
    return { 2, 0, 0, meta.hold - now, meta.hold - now }
  end
  for _, lease in ipairs(ask.leases) do
    local cell = cells[lease[1]]
    -- An earlier run of this batch, whose answer was lost, may have taken the lease.
    cell:land(id)
    wait.since = (take_wait(cell, ask.number) or wait).since
  end

  local refusal, short, skipped = nil, {}, false
  for i, lease in ipairs(ask.leases) do
    local cell, cost = cells[lease[1]], lease[2]
    local room = room_for(cell, wait)
    skipped = skipped or (cell.earmarked > 0 and room < cell.earmarked)
    short[i] = room - cell.earmarked < cost
    if short[i] then
      local retry = retry_in(cell, cost + cell.earmarked - room)
      if not refusal or retry > refusal[4] then
        refusal = { 2, i - 1, room, retry, cell:falls_to(math.max(0, cell:capacity() - cost)) - now }
      end
    end
  end
  if refusal then
    if ask.will_wait and not skipped then keep_room(ask, wait, short, refusal[4]) end
    return refusal
  end
  for _, lease in ipairs(ask.leases) do
    cells[lease[1]]:lease(id, lease[2], now + lease[3], now + lease[4])
  end
  return { 0 }
end

local decisions = {}
for i, ask in ipairs(request.asks) do decisions[i] = decide(ask) end

local rows = { { 0, meta.epoch, meta.resumes, pause_left(meta) } }
for _, book in ipairs(books) do
  local stored = book.stored
  table.insert(rows, { book.agreed and 1 or 0, stored.configured, stored.limit, pause_left(stored) })
end
for _, cell in ipairs(cells) do
  if cell.state then
    local idle_in, paused = cell:idle_at() - now, pause_left(cell.state)
    table.insert(rows, { cell:used(), cell:capacity() - cell:used(), idle_in, paused })
    cell.lifetime = math.max(idle_in, paused) + MAX_RETRY + LATE
    local stored = cell.book.stored
    stored.used_until = math.max(stored.used_until, now + math.max(cell.lifetime, 60 * SECOND))
  else
    table.insert(rows, { 0, 0, 0, 0 })
  end
end
for _, decision in ipairs(decisions) do table.insert(rows, decision) end

for _, cell in ipairs(cells) do
  if cell.state then
    redis.call('SET', cell.key, cmsgpack.pack(cell.state), 'PX', math.ceil(cell.lifetime / 1000))
  end
end
redis.call('HSET', KEYS[1], 'format', FORMAT, 'state', cmsgpack.pack(meta))
redis.call('SET', KEYS[2], request.number, 'EX', 3600)
return rows
