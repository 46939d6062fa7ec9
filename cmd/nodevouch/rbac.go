package main

import "github.com/spf13/cobra"

func rbacCommand() *cobra.Command { return &cobra.Command{Use: "rbac", Hidden: true} }
