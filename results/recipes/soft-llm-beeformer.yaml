description: soft-llm on beeFormer's vectors
extends: soft-llm
retrievers: [{method: sasrec, text: true}, {method: gru4rec, text: true}, covisit, affinity, due, trending, beeformer, popular, graph, trend]
