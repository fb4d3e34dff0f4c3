description: soft-llm with no pretrained weights anywhere
extends: soft-llm
scenarios: {search: {retriever: search}}
settings:
  soft-llm: {pretrained: false}
  text: {encoder: word-hashing}
