# The words and published figures of docs/appendix.md. Its measured figures come from the folders here.
format: 1
introduction:
  - >-
    This appendix to the conclusions in docs/results.md is generated from the files under results/ by "lastword results results --output
    docs/appendix.md". Each figure is of one training seed, and its interval reflects the sampling
    of users only. Bold marks a column's best value, or a difference whose interval excludes zero.
  - >-
    Amazon'23 Musical_Instruments, and Industrial and Scientific with its titles, are not yet
    measured.
datasets:
  retail:
    title: Online Retail
    import_command: lastword data import retail --interactions online_retail.csv.gz
    note: >-
      A gift shop's orders over a year (Chen, Sain and Guo 2012; UCI Machine Learning Repository;
      CC BY 4.0): 4,339 customers and 397,924 purchases, with returns and guests. The variants that
      end in seed-1 repeat the others with a second seed. Times were taken on one thread, while other
      work shared the cores.
  deskdrop:
    title: Deskdrop
    import_command: lastword data import deskdrop --interactions deskdrop/events.csv.gz
    note: >-
      Views and likes of shared articles over a year (CI&T and Gabriel Moreira): 1,895 users and
      72,312 events. This copy has no titles. Times were taken while other work shared the cores.
  electronics-timed:
    title: Amazon'23 Electronics, a subset, by time
    import_command: lastword data import electronics-timed --interactions amazon23-electronics/interactions.csv.gz --items amazon23-electronics/items.jsonl.gz --min-count 5
    note: >-
      The Electronics subset below, with its repeats: 131,154 events. Times were taken while other
      work shared the cores.
  sci:
    title: Amazon'23 Industrial and Scientific
    import_command: lastword data import sci --interactions Industrial_and_Scientific.test.csv.gz --protocol leave-one-out
    note: >-
      The official 5-core set (McAuley Lab; Hou et al. 2024, arXiv 2403.03952): 50,985 users, 25,848
      items and 412,947 events. This copy has no titles, so every variant here reads ids only, while
      the published BIGRec, TIGER, LETTER-TIGER and MTGRec also read item text. The published figures
      keep seen items: compare them with the --seen keep table only. No input marks an item as seen,
      but the heads of fusion and semantic-lm can learn from their evidence to rank such items low,
      which the published methods may not do. genrec and bigrec need titles, and are not measured.
      The heads are also fitted on validation targets, where the papers only choose checkpoints.
      Most times were taken while other work shared the cores.
    benchmark: Industrial_and_Scientific
    published:
      - method: GRU4Rec in RecBole
        source: &later MTGRec, arXiv 2504.04400, Table 2
        metrics: {hit@10: .0338, ndcg@10: .0173}
      - method: SASRec in RecBole
        source: *later
        metrics: {hit@10: .0412, ndcg@10: .0199}
      - method: TIGER
        source: *later
        metrics: {hit@10: .0422, ndcg@10: .0226}
      - method: MTGRec
        source: *later
        metrics: {hit@10: .0506, ndcg@10: .0271}
      - method: CCFRec, with text
        source: arXiv 2503.12183, from a third party's transcription
        metrics: {hit@10: .0555, ndcg@10: .0285}
  electronics:
    title: Amazon'23 Electronics, a subset
    import_command: lastword data import electronics --interactions amazon23-electronics/interactions.csv.gz --items amazon23-electronics/items.jsonl.gz --min-count 5 --protocol leave-one-out
    note: >-
      A subset from 2019 on, with titles (McAuley Lab; Hou et al. 2024): 15,017 users, 9,483 items
      and 128,207 events in its 5-core. No published figure applies to it. Variants with fewer users
      are best read in the paired comparisons. Most times were taken while other work shared the cores.
      soft-llm-untuned is soft-llm with text in place of beeformer, and soft-llm-random is soft-llm on
      random LLM weights. It does about as well, so the LLM's pretraining earns little or nothing here.
      The prompted variants run SmolLM2-135M-Instruct, and results/recipes has those with a suffix. None
      beats sasrec. llmrank and reflect mostly copy the list. Validation gave the LLM of llamarec, llara
      and tallrec no weight, so they equal sasrec, and bigrec is nearly sasrec, its prior. "The LM alone"
      is their order with no prior. liger-from-beauty was trained on Amazon'14 Beauty alone. The shopper
      messages are model-written and model-labelled. reader-1.7b is fusion, with SmolLM2-1.7B-Instruct reading them.
      As llamarec's LLM has no weight, the order of its candidates has no effect on it. The back ends were
      compared on a processor without bfloat16, where llamarec-weighted keeps its weights in float16.
  electronics-tenth:
    title: Amazon'23 Electronics, a tenth of its users
    import_command: lastword data import electronics-tenth --interactions tenth.csv --items amazon23-electronics/items.jsonl.gz --protocol leave-one-out
    note: >-
      The rows of the Electronics subset whose user id has A, B or C as its fifth character: 1,406 users and
      12,084 events, with all 9,671 items. soft-llm-unpretrained has no pretrained weights anywhere: it hashes
      words, and its LLM is random. soft-llm-untuned has text in place of beeformer.
  beauty:
    title: Amazon'14 Beauty
    import_command: lastword data import beauty --interactions amazon14-beauty/interactions.csv.gz --items amazon14-beauty/items.jsonl.gz --protocol leave-one-out
    note: >-
      With titles (McAuley Lab; He and McAuley 2016): 22,332 users, 12,086 items and 198,215 events.
      That is slightly less than the set in the TIGER and P5 papers, so their figures are not set
      beside these. Times are whole days: 43% of users' last two events tie, and ties stand in id
      order, which is kept as in those papers.
      Times were taken while the other core was busy.
  instruments:
    title: Amazon'14 Musical Instruments
    import_command: lastword data import instruments --interactions reviews_Musical_Instruments_5.json.gz --protocol leave-one-out
    note: >-
      With reviews and no titles (McAuley Lab; He and McAuley 2016): 1,429 users, 900 items and
      10,261 events. It is here for the text tasks, which p5, pod and rdrec all train on. It is too
      small to rank methods, and is not the benchmark's Amazon'23 category of that name. rdrec had 6
      minutes, in which its teacher read only some of the reviews.
      Times were taken while other work shared the cores.
  goodbooks:
    title: goodbooks-10k, a subset
    import_command: lastword data import goodbooks --interactions ratings.csv.gz --items books.csv.gz
    note: >-
      298,176 ratings by 2,672 users (Zygmunt Zając; CC BY-SA 4.0), with no times, so the file's
      order counts. Authors stand for brands. The public's average takes in these users' ratings,
      and a language model may have met it in pretraining.
  crowdflower:
    title: CrowdFlower
    import_command: lastword data import crowdflower --interactions results/crowdflower/events.csv --items crowdflower/items.csv.gz
    note: >-
      Half of the queries of Search Results Relevance (CrowdFlower and its raters, 2015), with the
      raters' median label from 1 to 4. Six in ten judged products have the top label, so a random
      order scores well. Times were taken on one thread of an idle machine.
  redial:
    title: ReDial
    note: >-
      The 1,342 dialogues of its test split (Li et al. 2018; CC BY 4.0), in two halves. The films
      have names and nothing else, so a wish for a genre finds little. crag-135m is crag with
      SmolLM2-135M-Instruct, on five dialogues, which are too few to judge the method.
  movielens:
    title: MovieLens-100K
    import_command: lastword data import movielens --interactions ml-100k.inter --items ml-100k.item --users ml-100k.user --protocol leave-one-out
    note: >-
      943 users with their age and gender (GroupLens; Harper and Konstan 2015), in RecBole's files.
      llmrank runs SmolLM2-135M-Instruct, which mostly copies its list, so this says nothing of a
      larger model.
