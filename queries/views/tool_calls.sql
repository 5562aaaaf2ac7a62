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
--   seq: the number of the event that records it
select
    split, benchmark, problem, repeat, method, strategy, kind, phase, round, path, member,
    coalesce(tool, text_of(call_id)->>'name') as tool,
    coalesce(text_of(arguments_id), text_of(call_id)->>'arguments') as arguments,
    text_of(result_id) as result,
    is_error, position, reused, seq
from called_tools
