description: A small T5 writes the next item's semantic id
retrievers: []
decider: tiger
settings:
  tiger: {beams: 50, max_steps: 3000, dropout: 0.2, keep_last: true}
profiles:
  gpu:
    tiger: {dropout: 0.1, keep_last: false, all_positions: false, trie_softmax: false, relative_steps: false, order_noise: 0, layers: 4, heads: 6, head_width: 64, inner: 1024, learning_rate: 0.0005, batch_size: 192, epochs: 200, max_steps: 200000, tokenizer_hidden: [512, 256, 128], latent: 32, tokenizer_steps: 100000, tokenizer_batch_size: 2048}
