// Package sweepcmd is the command line of "workpool sweep" and the two commands
// that go with it.
package sweepcmd

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/workpool/workpool/cmd/workpool/internal/report"
	"github.com/workpool/workpool/cmd/workpool/internal/target"
	"github.com/workpool/workpool/sweep"
)

const sweepHelp = `Sweep runs the same work at several worker counts and on the self-tuning pool,
in shuffled rounds after a warm-up. It looks for the knee, the fewest workers
within 5% of the best throughput, and then holds that under sustained load. Its
last line gives the size that held, or a range, or says why it cannot.

TARGET is one of:
  (none)            an embedded SQLite database of generated weather readings
  mongodb://...     a find, with --collection and --filter
  postgres://...    a --query; 'host=db dbname=shop' works too
  FILE              a --query on a SQLite file
  http(s)://...     a request, with --method, --header and --body
  -- COMMAND ARGS   a program, run without a shell
  sleep[:10ms]      a wait
  sha256[:1MiB]     work for the CPU, as are aes[:1MiB] and sum[:1MiB]

With no query or filter, a server is swept on the data of "workpool load-demo".

With --params, {{name}} stands for the column of that name in a CSV file, and
{{line}} for a line of a text file. Each task takes the next row. These need no
file: {{seq()}}, {{seq(FIRST)}}, {{random(LOW, HIGH)}} and {{uuid()}}.

The work is real, and runs thousands of times: a query that writes will write.`

const sweepExamples = `  workpool sweep
  workpool sweep mongodb://localhost/demo --workers 8,24,64,100 --tasks 100
  workpool sweep postgres://localhost/shop --params ids.csv \
      --query 'SELECT * FROM orders WHERE customer_id = {{id}}' --html sweep.html
  workpool sweep 'http://localhost:8080/search?q={{line}}' --params words.txt --rate 500
  workpool sweep postgres://localhost/shop --p99 20ms --hold 1h \
      --query 'INSERT INTO visits VALUES ({{uuid()}}, {{random(1, 5000)}})'
  workpool sweep --params files.txt -- gzip -t -- '{{line}}'`

// Sweep returns the command "sweep".
func Sweep() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:     "sweep [TARGET | -- COMMAND ARGS...]",
		Short:   "Measure how many workers a workload wants",
		Long:    sweepHelp,
		Example: sweepExamples,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.resolve(cmd, args); err != nil {
				return err
			}
			if err := o.outputs.open(cmd, o.spec.Address, o.spec.Params, o.spec.BodyFile, o.spec.QueryFile, o.spec.TLSCA); err != nil {
				return err
			}
			defer o.outputs.close()
			r, err := o.measure(cmd)
			if r == nil {
				return err
			}
			return cmp.Or(o.outputs.write(cmd, r), err)
		},
		ValidArgsFunction: completeTarget,
	}
	o.register(cmd)
	return cmd
}

// measure runs the sweep, and returns as [sweep.Run] does.
func (o *options) measure(cmd *cobra.Command) (*sweep.Result, error) {
	t, err := target.Open(cmd.Context(), o.spec)
	if err != nil {
		return nil, err
	}
	defer t.Close()
	if t.SpareConns > 0 && o.plan.Workers == nil && !cmd.Flags().Changed("max-workers") {
		o.plan.MaxWorkers = min(o.plan.MaxWorkers, t.SpareConns)
	}

	progress := report.NewProgress(cmd.ErrOrStderr())
	opts := append(o.plan.options(cmd.Flags().Changed), sweep.WithProgress(progress.Show))
	if o.outputs.log.path != "" {
		log := bufio.NewWriter(&o.outputs.log)
		opts = append(opts, sweep.WithTaskLog(slog.New(slog.NewJSONHandler(log, nil))))
		o.outputs.log.render = func(io.Writer, *sweep.Result) error { return log.Flush() }
	}

	r, err := sweep.Run(cmd.Context(), func(ctx context.Context) error { return t.Do(ctx, sweep.TaskNumber(ctx)) }, opts...)
	progress.Clear()
	if r != nil {
		r.Target = t.Description
	}
	return r, err
}

func completeTarget(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	// With no match, the shell offers files.
	matches := slices.DeleteFunc(slices.Clone(target.Builtins), func(name string) bool {
		return !strings.HasPrefix(name, typed)
	})
	return matches, cobra.ShellCompDirectiveDefault
}
