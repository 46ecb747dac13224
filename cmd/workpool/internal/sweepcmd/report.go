package sweepcmd

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/workpool/workpool/sweep"
)

// Report returns the command "report".
func Report() *cobra.Command {
	var o outputs
	cmd := &cobra.Command{
		Use:   "report RESULT.json",
		Short: "Show a saved sweep again, as text, CSV or a web page",
		Example: `  workpool sweep --json sweep.json
  workpool report sweep.json --html sweep.html`,
		Args: oneArg("the file that sweep --json wrote"),
		RunE: func(cmd *cobra.Command, args []string) error {
			saved, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer saved.Close()
			// Windows PowerShell saves redirected output as UTF-16.
			r, err := sweep.Read(transform.NewReader(saved, unicode.BOMOverride(transform.Nop)))
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			if err := o.open(cmd, args[0]); err != nil {
				return err
			}
			defer o.close()
			return o.write(cmd, r)
		},
	}
	o.addDrawings(cmd)
	return cmd
}

func oneArg(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return errors.New(cmd.Name() + " takes one argument, " + what)
		}
		return nil
	}
}
