<?xml version="1.0"?>
<ruleset name="queuety-worker">
    <description>PSR-12, with strict types outside of test fixtures.</description>

    <file>.</file>
    <arg name="extensions" value="php"/>
    <arg name="basepath" value="."/>
    <arg value="s"/>

    <rule ref="PSR12"/>
    <rule ref="Generic.Files.LineLength">
        <properties>
            <property name="lineLimit" value="120"/>
            <property name="absoluteLineLimit" value="120"/>
        </properties>
    </rule>

    <!-- A fixture or an example is a site's own code: one file declares several classes and hooks them in. -->
    <rule ref="Generic.PHP.RequireStrictTypes">
        <exclude-pattern>*/testdata/*</exclude-pattern>
    </rule>
    <rule ref="PSR1.Classes.ClassDeclaration">
        <exclude-pattern>*/examples/*</exclude-pattern>
        <exclude-pattern>*/testdata/*</exclude-pattern>
    </rule>
    <rule ref="PSR1.Files.SideEffects">
        <exclude-pattern>*/examples/*</exclude-pattern>
        <exclude-pattern>*/testdata/*</exclude-pattern>
    </rule>
</ruleset>
