description: fusion, whose chat messages SmolLM2-1.7B-Instruct reads
extends: fusion
assistant: {model: HuggingFaceTB/SmolLM2-1.7B-Instruct}
