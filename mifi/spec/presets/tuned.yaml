name: Tuned SAC
algorithms: [SAC]
lofi_percent: [0]
seeds: [42]
total_steps: 23040000
n_envs: 512
precision: auto
high_fidelity: twin
hyperparameters:
  SAC:
    learning_rate: lin_5e-3
    gamma: 0.985
    n_steps: 5
    batch_size: 1024
    tau: 0.08
    ent_coef: auto_0.02
    target_entropy: -3
    policy_kwargs: {net_arch: [128, 128, 128]}
