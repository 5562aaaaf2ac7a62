-- What exactly was each model sent?
-- Grain: one row per (path, position).
--   path: the name of the call's step, as in `calls`
--   position: the message's place in the request, from 0
--   role: system, user, assistant or tool
--   text: the message. A picture is a stand-in, and a tool's call or result is JSON
-- Every attempt at a step sends the same request, so any one stands for them all.
with sent as (
    select
        path,
        any_value(messages) as messages, any_value(text_ids) as text_ids, any_value(kinds) as kinds
    from request_sent
    group by path
),
shapes as (
    select
        path,
        -- The provider's own form of a reply only repeats the other parts.
        [if(kinds[i::integer - 1] = 'provider_turn', null, id) for id, i in text_ids] as text_ids,
        [message[1] for message in messages] as roles,
        [message[2]::integer for message in messages] as sizes
    from sent
),
spans as (
    select
        path, text_ids, sizes,
        unnest(roles) as role,
        unnest(range(len(roles))) as position
    from shapes
),
sliced as (
    select
        path, position, role,
        coalesce(list_sum(sizes[1:position]), 0)::bigint as skipped,
        text_ids[skipped + 1:skipped + sizes[position + 1]] as ids
    from spans
)
select path, position, role, texts_of([id for id in ids if id is not null]) as text
from sliced
