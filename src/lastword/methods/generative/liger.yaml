description: TIGER's items and all cold ones, ranked by a dense score
retrievers: []
decider: liger
settings:
  liger: {beams: 100}
profiles:
  gpu:
    liger: {all_positions: false, trie_softmax: false, relative_steps: false, order_noise: 0, layers: 6, heads: 6, head_width: 64, inner: 1024, dropout: 0.2, learning_rate: 0.0003, weight_decay: 0.035, batch_size: 48, epochs: 200, max_steps: 200000, projection_hidden: [256, 512, 768], negatives: 100000, tokenizer_hidden: [768, 512, 256], latent: 128, tokenizer_steps: 100000, tokenizer_batch_size: 2048}
