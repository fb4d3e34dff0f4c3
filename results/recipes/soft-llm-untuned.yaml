description: soft-llm on the untuned text vectors
extends: soft-llm
retrievers: [{method: sasrec, text: true}, {method: gru4rec, text: true}, covisit, affinity, due, trending, text, popular, graph, trend]
