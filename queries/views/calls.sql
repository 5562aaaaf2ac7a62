-- What did each answered call use and cost?
-- Grain: one row per (path).
--   seq: the number of the event that records it
--   path: the name of its step. A turn that uses tools has several calls
--   stage: opening, learning, selection, deployment, judging, demonstrability or labelling
--   split: train or test
--   benchmark: the benchmark's name
--   problem: the problem's id
--   method: the method. Work outside any method is opening (shared by all methods), trial,
--     reflection, grading or panel
--   member: the name of the model that answered
--   model: the model asked for
--   served_by: the model that the server named, where that differs
--   input_tokens: tokens sent, including cached ones; null if unknown
--   cached_tokens: input tokens that were read from the provider's cache
--   output_tokens: tokens written, including reasoning
--   reasoning_tokens: output tokens that were spent on reasoning
--   cost_usd: what this run paid for it: 0 if it was reused, and null if unknown
--   price_usd: what it cost when it was first bought
--   latency_ms: the time until the reply ended
--   finish: how the reply ended: stop, length, empty, refusal, moderation, context_overflow,
--     oversized or other
--   temperature_dropped: whether a temperature was left out because the model accepts none
--   reused: whether it was copied from another run or written by a user, and so not bought
--   received_at: when the reply came, in UTC
--   reused_from: the run that it was copied from, by the name that the run had then
--   edited: whether a user wrote it, with `sat fork --edit`
select
    seq, path, stage, split, benchmark, problem, method, member, model, served_by,
    input_tokens, cached_tokens, output_tokens, reasoning_tokens,
    if(reused, 0, received.cost_usd) as cost_usd,
    received.cost_usd as price_usd,
    latency_ms, finish, temperature_dropped, reused,
    make_timestamp("at" * 1000000) as received_at,
    coalesce(reused_from, if(reused and not edited, (select parent from setup), null)) as reused_from,
    edited
from received
left join members using (member)
