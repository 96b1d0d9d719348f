defaults: [none, _self_]
name: structural
lambda_in: 17.0
lambda_out: 3.0
