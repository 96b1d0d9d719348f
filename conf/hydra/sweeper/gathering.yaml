_target_: hydra_plugins.jaxdmon_plugins.GatheringSweeper
params: null
cases: null
