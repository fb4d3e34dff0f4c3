-- KEYS: each user's history, and then their dislikes. As one reply, they cost a client far less.
local users = {}
for place = 1, #KEYS, 2 do
  users[#users + 1] = {
    redis.call('ZRANGE', KEYS[place], 0, -1, 'WITHSCORES'),
    redis.call('ZRANGE', KEYS[place + 1], 0, -1),
  }
end
return users
