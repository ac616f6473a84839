package pick

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/session"
)

// CompleteOwners offers owners' names to the shell.
func CompleteOwners(sess *session.Session) cobra.CompletionFunc {
	return completeNames(sess, (*client.Client).Owners, func(o client.Owner) string { return o.Name })
}

// CompleteTeams offers teams' names to the shell.
func CompleteTeams(sess *session.Session) cobra.CompletionFunc {
	return completeNames(sess, (*client.Client).Teams, func(t client.Team) string { return t.Name })
}

// completeNames offers nothing if the server is slow to answer.
func completeNames[T any](sess *session.Session, list func(*client.Client, context.Context) ([]T, error), nameOf func(T) string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, prefix string) (names []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
		defer cancel()
		c, err := sess.Connect()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		defer c.Close()
		items, _ := list(c, ctx)
		for _, item := range items {
			names = append(names, nameOf(item))
		}
		return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) }), cobra.ShellCompDirectiveNoFileComp
	}
}
