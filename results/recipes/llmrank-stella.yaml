description: llmrank, corrected by STELLA's transition matrix
extends: llmrank
settings:
  llmrank: {remedy: stella, rounds: 4}
