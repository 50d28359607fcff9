<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS 3 settings for nodes on several machines. -->
<profiles xmlns="http://www.eprosima.com">
  <!-- A datagram of 64 kB is lost with any one of its 45 IP fragments, so keep to one. -->
  <participant profile_name="hsom_participant" is_default_profile="true">
    <rtps>
      <propertiesPolicy>
        <properties>
          <property>
            <name>fastdds.max_message_size</name>
            <value>1400</value>
          </property>
        </properties>
      </propertiesPolicy>
    </rtps>
  </participant>
  <!-- By default a lost message is noticed after 3 s, when a stream's queue has overflowed. -->
  <data_writer profile_name="hsom_writer" is_default_profile="true">
    <times>
      <heartbeat_period>
        <sec>0</sec>
        <nanosec>20000000</nanosec>
      </heartbeat_period>
    </times>
  </data_writer>
</profiles>
