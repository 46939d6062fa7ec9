package main

import "github.com/spf13/cobra"

func serviceCommand() *cobra.Command { return &cobra.Command{Use: "service", Hidden: true} }
