package sweepcmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/workpool/workpool/cmd/workpool/internal/plain"
	"github.com/workpool/workpool/cmd/workpool/internal/target"
)

// LoadDemo returns the command "load-demo".
func LoadDemo() *cobra.Command {
	return &cobra.Command{
		Use:   "load-demo URL",
		Short: "Put the sweep's demo data in MongoDB or PostgreSQL",
		Long: `Load-demo creates the collection or table ` + target.DemoName + `, and fills it with
generated weather readings. A sweep with no query or filter finds them by region.
If something of that name exists, it is left alone and the command fails.`,
		Example: `  workpool load-demo mongodb://localhost/demo
  workpool sweep mongodb://localhost/demo`,
		Args:              oneArg("a mongodb:// or postgres:// URL"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			n, err := target.LoadDemo(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Loaded %s into %s.\n", plain.Count(n, "reading"), target.DemoName)
			return err
		},
	}
}
