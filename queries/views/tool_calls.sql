-- Which tools were called, and what did they return?
-- Grain: one row per (path, position).
--   split: train or test
--   benchmark: the benchmark's name
--   problem: the problem's id
--   repeat: from 0
--   method: as in `messages`
--   strategy: the strategy being followed, if any
--   kind: the kind of the turn, as in `messages`
--   phase: from 1; 0 for an opening
--   round: from 1
--   path: the turn's path in `messages`. A turn that has not ended has no row there yet
--   member: who called the tool
--   tool: the tool's name
--   arguments: JSON as the model wrote it, so it may be malformed
--   result: what the model was sent back; null for a program, which runs its own tools
--   is_error: whether the result reports an error; null for a program
--   position: the call's place among those of its turn, from 1
--   reused: whether the result was copied from another run
--   seq: the event's number
with last_replies as (
    select follows, path from received where follows is not null and tool_calls = 0
),
by_members as (
    select
        place, coalesce(last_replies.path, follows) as path, member, tool,
        text_of(text_ids[1]) as arguments, text_of(text_ids[2]) as result,
        is_error, position, reused, seq
    from tool_called
    left join last_replies using (follows)
),
asked_of_programs as (
    select
        place, path, member, reused, seq,
        unnest(text_ids[3:2 + tool_calls]) as call_id,
        unnest(range(1, tool_calls + 1))::integer as position
    from reply_received
    where place.kind = 'call' and tool_calls > 0
),
called as (
    from by_members
    union all by name
    select
        * exclude (call_id),
        text_of(call_id)->>'name' as tool,
        text_of(call_id)->>'arguments' as arguments
    from asked_of_programs
)
select
    place.split, place.benchmark, place.problem, place.repeat, place.method, place.strategy,
    place.kind, if(place.kind = 'opening', 0, place.phase) as phase, place.round,
    path, member, tool, arguments, result, is_error, position, reused, seq
from called
