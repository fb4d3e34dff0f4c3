description: fusion, to be trained with --seed 1
extends: fusion
