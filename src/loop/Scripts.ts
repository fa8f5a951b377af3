// What `Store` must do in one step: each a Lua script, with the schema of its reply.
import * as Schema from "effect/Schema"

const Text = Schema.NullOr(Schema.String)

const Yes = Schema.transform(Schema.Number, Schema.Boolean, {
  decode: (reply) => reply === 1,
  encode: Number,
})

/** KEYS: PRD, progress, fixes, claims. ARGV: the PRD's last byte. A key of the wrong type spoils only itself. */
export const read = [
  `local function try(otherwise, ...)
     local reply = redis.pcall(...)
     if type(reply) == 'table' and reply.err then return otherwise end
     return reply
   end
   local claims = {}
   for i = 4, #KEYS do claims[i - 3] = { try('?', 'GET', KEYS[i]), redis.call('PTTL', KEYS[i]) } end
   return { try(false, 'GETRANGE', KEYS[1], 0, ARGV[1]), try(0, 'LLEN', KEYS[2]), try(false, 'LINDEX', KEYS[2], -1),
            redis.call('HGETALL', KEYS[3]), claims }`,
  Schema.Tuple(
    Text,
    Schema.Number,
    Text,
    Schema.Array(Schema.String),
    Schema.Array(Schema.Tuple(Text, Schema.Number)),
  ),
] as const

/** KEYS: lock. ARGV: its token. */
export const unlock = [
  `if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end`,
  Schema.Null,
] as const

/** KEYS: lock, fixes, claims. ARGV: lock token, subject, record, its lifetime, then each claim's token and PTTL. */
export const begin = [
  `if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
   for i = 3, #KEYS do
     local token = redis.pcall('GET', KEYS[i])
     if token and (token ~= ARGV[2 * i - 1] or redis.call('PTTL', KEYS[i]) > tonumber(ARGV[2 * i])) then return 0 end
   end
   redis.call('HSET', KEYS[2], ARGV[2], ARGV[3])
   redis.call('PEXPIRE', KEYS[2], ARGV[4])
   for i = 3, #KEYS do redis.call('DEL', KEYS[i]) end
   return 1`,
  Yes,
] as const

/** KEYS: fixes, claims. ARGV: subject, its former record or '', then each claim's token and PTTL. */
export const undo = [
  `if ARGV[2] == '' then redis.call('HDEL', KEYS[1], ARGV[1]) else redis.call('HSET', KEYS[1], ARGV[1], ARGV[2]) end
   for i = 2, #KEYS do
     if redis.call('SET', KEYS[i], ARGV[2 * i - 1], 'NX') and tonumber(ARGV[2 * i]) >= 0 then
       redis.call('PEXPIRE', KEYS[i], ARGV[2 * i])
     end
   end`,
  Schema.Null,
] as const

/** KEYS: states, PRD, the loop's other keys. ARGV: its id, a new PRD or ''. */
export const clear = [
  `redis.call('HDEL', KEYS[1], ARGV[1])
   for i = 2, #KEYS do redis.call('DEL', KEYS[i]) end
   if ARGV[2] ~= '' then redis.call('SET', KEYS[2], ARGV[2]) end`,
  Schema.Null,
] as const

/** KEYS: states. ARGV: a loop's id, its state or ''. */
export const swap = [
  `local before = redis.call('HGET', KEYS[1], ARGV[1])
   if ARGV[2] == '' then redis.call('HDEL', KEYS[1], ARGV[1]) else redis.call('HSET', KEYS[1], ARGV[1], ARGV[2]) end
   return before`,
  Text,
] as const
