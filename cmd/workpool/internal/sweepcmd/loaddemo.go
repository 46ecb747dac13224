package sweepcmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/workpool/workpool/cmd/workpool/internal/target"
	"github.com/workpool/workpool/internal/words"
)

// LoadDemo returns the command "load-demo".
func LoadDemo() *cobra.Command {
	var spec target.Spec
	cmd := &cobra.Command{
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
			spec.Address = args[0]
			n, err := target.LoadDemo(cmd.Context(), spec)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Loaded %s into %s.\n", words.Count(n, "reading"), target.DemoName)
			return err
		},
	}
	addTLSCA(cmd, &spec)
	return cmd
}
