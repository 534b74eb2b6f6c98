name: Ablation
algorithms: [PPO, SAC]
lofi_percent: [0, 60]
seeds: [42, 43, 44, 45, 46, 47, 48, 49, 50, 51]
total_steps: 1500000
n_envs: 100
precision: auto
high_fidelity: twin
hyperparameters:
  PPO:
    learning_rate: lin_4e-3
    gamma: 0.98
    gae_lambda: 0.8
    n_steps: 50
    batch_size: 1000
    n_epochs: 3
    ent_coef: 0.01
    policy_kwargs: {net_arch: [64, 64, 64], activation_fn: relu}
  SAC:
    learning_rate: lin_5e-3
    gamma: 0.985
    n_steps: 5
    tau: 0.08
    learning_starts: 15000
    ent_coef: auto_0.02
    target_entropy: -3
    policy_kwargs: {net_arch: [64, 64, 64]}
variants:
  flushed: {algorithms: [SAC], keep_buffer: false}
  no-entropy: {algorithms: [SAC], hyperparameters: {SAC: {ent_coef: 0}}}
  interleave: {algorithms: [PPO], schedule: interleave}
  blend: {algorithms: [PPO], schedule: blend}
