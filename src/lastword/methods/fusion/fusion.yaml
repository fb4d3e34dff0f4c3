description: All retrievers' evidence, merged with no language model
retrievers:
  - {method: sasrec, text: true}
  - {method: gru4rec, text: true}
  - covisit
  - affinity
  - due
  - trending
  - {method: beeformer, on_timed_logs: false}  # beside live counts it gained nothing
  - popular
  - graph
  - trend
merger: fusion
scenarios:
  search: {retriever: search}
  similar: {retriever: similar}
  together: {retriever: together}
profiles:
  gpu:
    beeformer: {layers: 12, items: 10000}
    sasrec: {history: 50, negatives: 8192, epochs: 60, max_steps: 100000}
    gru4rec: {history: 50, negatives: 8192, epochs: 60, max_steps: 100000}
