#SBATCH --nodes=2 --gres=gpu:4
Z=2
[ -z "$VP" ] || V="--num-virtual-stages-per-pipeline-rank $VP"
cat <<EOT >ds.json
{"zero_optimization": {"stage": $Z}}
EOT
while [ $# -gt 0 ]; do shift; done
export CMD="pretrain_gpt.py --num-layers $((Z > 1 ? 4 : 2)) --hidden-size 256 --num-attention-heads 4 --seq-length 64 \
  --max-position-embeddings 64 --vocab-size 512 --micro-batch-size 1 --fp16 --deepspeed --save $SLURM_JOB_ID $V"
eval "A='b c'"
srun -N $SLURM_NNODES bash -c 'python $CMD'
