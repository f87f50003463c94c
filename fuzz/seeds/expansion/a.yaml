x-b: &b {B: "${E:-b}$${", C: 1.10}
command: ${A}
args: [~, "${env:A}", 007]
env: {<<: *b}
max_retries: 3
disabled: yes
