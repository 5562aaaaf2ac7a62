-- Which label did `sat label` give each conversation? `run` names the run that was read.
-- Grain: one row per (labelling, benchmark, problem, repeat, method, strategy).
--   labelling: the `name` in the labelling's file
--   benchmark: the benchmark's name
--   problem: the problem's id
--   repeat: from 0
--   method: the conversation's method
--   strategy: its strategy, if any
--   label: the label; null if the reading model gave none
--   reason: the model's reason, or what was wrong with its reply
--   turn: the path of the turn that decided the label
--   unlabelled_reason: why there is no label: too_long, unusable or pending
--   question: what the model was asked
-- Unlike any other view, this one is built over the labelling, and listed under its source.
select
    labelling.name as labelling,
    place.benchmark, place.problem, place.repeat, place.method, place.strategy,
    label, reason, turn,
    if(labelled.seq is null, 'pending', unlabelled_reason) as unlabelled_reason,
    labelling.question
from conversation_added as added
left join conversation_labelled as labelled using (place)
cross join run_started
order by added.seq
