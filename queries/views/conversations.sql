-- How did each finished conversation start and end? A vote is no conversation.
-- Grain: one row per (benchmark, problem, repeat, method, strategy).
--   benchmark: the benchmark's name
--   problem: the problem's id
--   repeat: from 0
--   method: the method, or trial for a strategy's attempt at a training problem
--   strategy: the strategy being followed, if any
--   split: train or test
--   answer: its certificate's answer, or its method's if it has no certificate
--   correct: whether that is right
--   turns: its messages, including the openings that it starts from
--   openings: how many of those are openings
--   right_openings: how many openings were right
--   output_tokens: the length of those messages
--   edited: whether a user wrote one of those messages
with certified as (
    select benchmark, problem, repeat, method, strategy, arg_max((answer, correct), seq) as ending
    from replies
    where kind = 'certificate' and graded and strategy is not null
    group by benchmark, problem, repeat, method, strategy
),
ended as (
    select dialogues.*, coalesce(ending, if(seq is null, null, (answer, correct))) as outcome
    from dialogues
    left join given using (benchmark, problem, repeat, method)
    left join (select * rename (strategy as followed) from certified)
        using (benchmark, problem, repeat, method, followed)
)
select
    benchmark, problem, repeat, method, followed as strategy,
    if(in_training, 'train', 'test') as split,
    outcome[1] as answer,
    outcome[2] as correct,
    len(said) as turns,
    len([turn for turn in said if turn.kind = 'opening']) as openings,
    len([turn for turn in said if turn.kind = 'opening' and turn.correct]) as right_openings,
    written_tokens as output_tokens,
    holds_edit as edited
from ended
where outcome is not null
order by benchmark, problem, repeat, method, strategy
