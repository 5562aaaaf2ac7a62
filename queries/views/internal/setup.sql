-- What was the run started with?
-- Grain: one row per ().
select
    experiment,
    kind as run_kind,
    parent.name as parent,
    "at" as started_at,
    if(
        kind = 'questions', (select map {'question': count(*)} from problem_added), test_sizes
    ) as test_sizes,
    (experiment->>'$.evaluate.repeats')::integer as repeats,
    experiment->>'$.evaluate.methods[*]' as methods,
    experiment->>'$.evaluate.openings' as openings,
    run_started.openings as openings_by_method,
    experiment->>'$.team[*].name' as team,
    (experiment->>'$.demonstrability.min_eligible')::integer as min_eligible,
    edits is not null or coalesce(parent.edited, labelling.source.edited) is not null
        or (coalesce(bank, starting_bank)->>'$.edited[0]') is not null as edited,
    redo is not null or coalesce(parent.redone, labelling.source.redone) is not null
        or (coalesce(bank, starting_bank)->>'$.redone[0]') is not null as redone
from run_started
