-- Every call of a tool, with the ids of its texts.
-- Grain: one row per (path, position).
-- A program runs its own tools, so all that is known of such a call is `call_id`, a JSON text.
with last_replies as (
    select follows, path from received where follows is not null and tool_calls = 0
),
called as (
    select
        place, coalesce(last_replies.path, follows) as path, member, tool, is_error, position,
        reused, seq, reply, text_ids[1] as arguments_id, text_ids[2] as result_id
    from tool_called
    left join last_replies using (follows)
    union all by name
    select
        place, path, member, reused, seq, path as reply,
        unnest(text_ids[3:2 + tool_calls]) as call_id,
        unnest(range(1, tool_calls + 1))::integer as position
    from reply_received
    where place.kind = 'call' and tool_calls > 0
)
select
    place.split, place.benchmark, place.problem, place.repeat, place.method, place.strategy,
    place.kind, if(place.kind = 'opening', 0, place.phase) as phase, place.round,
    * exclude (place)
from called
